import os
import subprocess
import sys

import pytest

# joblib takes the least of this variable, the CPU affinity and the container's quota.
ONE_CORE = {"LOKY_MAX_CPU_COUNT": "1"}
CODE = "import torch; torch.set_num_threads(2); from onmt_reat import SearchSettings; "


@pytest.mark.parametrize(("given", "threads"), [({}, 1), ({"OMP_NUM_THREADS": "2"}, 2)])
def test_threads_keep_within_a_cpu_limit_unless_they_are_named(given, threads):
    inherited = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    command = [sys.executable, "-c", f"{CODE}print(torch.get_num_threads())"]
    assert int(subprocess.check_output(command, env=inherited | ONE_CORE | given)) == threads
