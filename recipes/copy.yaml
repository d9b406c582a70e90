# REAT, whose generator may copy from the message and the candidates. This is no part of the paper.
reat_base: reat.yaml
save_model: runs/copy/model

reat_copy: true
# Without the last two, it learns to parrot the message for the ranker.
reat_ranker_reward: 1.2
reat_ranker_ceiling: 0.5
reat_flaw_penalty: 0.6
