# REAT for a laptop.
encoder_type: reat
decoder_type: reat
save_model: runs/small/model

word_vec_size: 128
hidden_size: 256
batch_size: 64
dropout: [0.1]

optim: adam
learning_rate: 0.003
learning_rate_decay: 0.5
start_decay_steps: 3000
decay_steps: 500

# So that both models learn to read their candidates (docs/method.md).
reat_word2vec_output: true
reat_discriminator_memory: true

# The stabilisers, and two more rewards (docs/method.md).
max_grad_norm: 5
reat_discriminator_learning_rate: 0.001
reat_policy_learning_rate: 0.0006
reat_policy_batch_size: 16
reat_samples: 8
reat_temperature: 0.5
reat_likelihood_weight: 0.03
reat_round_discriminator_steps: 10
reat_ranker_reward: 1.2
reat_flaw_penalty: 1

train_steps: 5000
reat_discriminator_steps: 300
reat_adversarial_rounds: 32

valid_steps: 1000
reat_valid_rounds: 4
report_every: 100
save_checkpoint_steps: 1000
keep_checkpoint: 3
tensorboard: true
