# Every phase in seconds, to check an install. The model learns next to nothing.
encoder_type: reat
decoder_type: reat
save_model: runs/tiny/model

word_vec_size: 16
hidden_size: 32
batch_size: 16
tgt_seq_length_trunc: 20

optim: adam
learning_rate: 0.01

# Every stabiliser (docs/method.md), so that each one runs.
max_grad_norm: 5
reat_discriminator_learning_rate: 0.0005
reat_policy_learning_rate: 0.0003
reat_policy_batch_size: 4
reat_samples: 4
reat_temperature: 0.6
reat_likelihood_weight: 0.1
reat_mismatched_negatives: true

train_steps: 40
reat_discriminator_steps: 10
reat_adversarial_rounds: 1

valid_steps: 20
reat_valid_messages: 20
report_every: 20
tensorboard: true
