# What `reat fit` trains. It sets the backbone, the rate and the steps to suit its time.
reat_base: pretrained.yaml
save_model: runs/fit/model

reat_blanks: true
# A pair at a time needs no padding, and half the memory.
batch_size: 1
accum_count: 4
learning_rate: 0.0015
warmup_steps: 3

# On a CPU these phases take more minutes than they earn.
reat_discriminator_steps: 0
reat_adversarial_rounds: 0

reat_choose: true
reat_pool_samples: 4
reat_pool_beams: 1
reat_pool_temperature: 0.6
# The log-odds of a usable reply, fitted to model-labelled drafts for bookings and small talk.
reat_choice_weights: likelihood=1.5,bias=1.8

valid_steps: 0
reat_valid_messages: 1
report_every: 10
save_checkpoint_steps: 20
keep_checkpoint: 1
tensorboard: false
