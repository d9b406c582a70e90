# REAT's generator before the adversarial phase.
reat_base: reat.yaml
save_model: runs/likelihood/model

reat_discriminator_steps: 0
reat_adversarial_rounds: 0
