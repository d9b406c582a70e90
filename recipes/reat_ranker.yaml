# REAT rewarded by the ranker as well, on any base. This is no part of the paper.
reat_base: reat.yaml
save_model: runs/reat_ranker/model

reat_ranker_reward: 1.2
