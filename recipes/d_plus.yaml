# D+: only the discriminator reads the candidates.
reat_base: reat.yaml
save_model: runs/d_plus/model

reat_generator_candidates: false
reat_discriminator_candidates: true
reat_ranker_reward: 0
reat_flaw_penalty: 0
