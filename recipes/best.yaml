# REAT that may copy, writes several replies, and chooses among them. This is no part of the paper.
reat_base: reat.yaml
save_model: runs/best/model

reat_copy: true
reat_choose: true
