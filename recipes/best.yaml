# REAT, which then writes several replies and chooses among them. This is no part of the paper.
reat_base: reat.yaml
save_model: runs/best/model

reat_choose: true
