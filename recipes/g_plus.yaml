# G+: only the generator reads the candidates.
reat_base: reat.yaml
save_model: runs/g_plus/model

reat_generator_candidates: true
reat_discriminator_candidates: false
reat_ranker_reward: 0
reat_flaw_penalty: 0
