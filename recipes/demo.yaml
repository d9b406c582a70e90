# What `make demo` trains: every phase in a few minutes.
encoder_type: reat
decoder_type: reat
save_model: runs/demo/model

word_vec_size: 128
hidden_size: 192
batch_size: 64
dropout: [0.1]

optim: adam
learning_rate: 0.003
learning_rate_decay: 0.5
start_decay_steps: 1400
decay_steps: 300

# Stabilisers (docs/method.md), with few samples and no ranker reward to keep it short.
max_grad_norm: 5
reat_discriminator_learning_rate: 0.0005
reat_policy_learning_rate: 0.0003
reat_policy_batch_size: 16
reat_samples: 4
reat_temperature: 0.6
reat_likelihood_weight: 0.1
reat_mismatched_negatives: true

train_steps: 2200
reat_discriminator_steps: 300
reat_adversarial_rounds: 10

valid_steps: 550
reat_valid_messages: 300
reat_valid_rounds: 5
report_every: 100
save_checkpoint_steps: 1000
keep_checkpoint: 3
tensorboard: true
