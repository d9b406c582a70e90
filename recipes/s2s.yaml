# S2S: a sequence-to-sequence model with attention.
reat_base: reat.yaml
save_model: runs/s2s/model

reat_generator_candidates: false
reat_discriminator_candidates: false
reat_discriminator_steps: 0
reat_adversarial_rounds: 0
