"""Generators and discriminators, behind `interface.py`, and the checkpoints that hold them.

Shapes use B for messages, N for candidates, P for replies to one message (samples or beams),
T for tokens and H for hidden units. Every mask is True where there is something real.
"""

# First, because importing OpenNMT loads the plugin, which imports modules of this package.
import onmt  # noqa: F401
