# REAT, whose generator may copy from the message and the candidates. This is no part of the paper.
reat_base: reat.yaml
save_model: runs/copy/model

reat_copy: true
# The ranker would reward a copy of the message.
reat_ranker_reward: 0
reat_flaw_penalty: 0.6
