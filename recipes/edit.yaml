# Edit (Wu et al. 2019), on data prepared with `--prototypes`.
reat_base: reat.yaml
save_model: runs/edit/model

encoder_type: edit
decoder_type: edit
reat_discriminator_steps: 0
reat_adversarial_rounds: 0
