# The generator of copy.yaml, before the adversarial phase.
reat_base: reat.yaml
save_model: runs/copy_likelihood/model

reat_copy: true
reat_discriminator_steps: 0
reat_adversarial_rounds: 0
