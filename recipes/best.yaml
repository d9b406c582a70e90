# REAT that may copy, writes several replies, and chooses among them. This is no part of the paper.
reat_base: copy.yaml
save_model: runs/best/model

reat_choose: true
reat_pool_samples: 8
reat_pool_temperature: 0.55
