# REAT, whose generator may copy from the message and the candidates. This is no part of the paper.
reat_base: reat.yaml
save_model: runs/copy/model

reat_copy: true
