# REAT that may copy, writes several replies, and chooses among them. This is no part of the paper.
reat_base: reat.yaml
save_model: runs/best/model

# As in copy.yaml.
reat_copy: true
reat_ranker_reward: 1.2
reat_ranker_ceiling: 0.5
reat_flaw_penalty: 0.6

reat_choose: true
reat_pool_samples: 8
reat_pool_temperature: 0.55
