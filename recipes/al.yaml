# AL (Li et al. 2017): adversarial training without candidates.
reat_base: reat.yaml
save_model: runs/al/model

reat_generator_candidates: false
reat_discriminator_candidates: false
reat_ranker_reward: 0
reat_flaw_penalty: 0
