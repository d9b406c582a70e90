# MS2S (Song et al. 2018): an encoder for the message and one for each candidate.
reat_base: reat.yaml
save_model: runs/ms2s/model

encoder_type: ms2s
decoder_type: ms2s
reat_discriminator_steps: 0
reat_adversarial_rounds: 0
