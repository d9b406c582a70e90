# The paper's training to the letter (section 4.3), on data prepared with `--tokenizer word`.
encoder_type: reat
decoder_type: reat
save_model: runs/paper/model

word_vec_size: 300
hidden_size: 500
batch_size: 64

# Adam at 1e-4 throughout. The paper mentions no dropout, clipping or decay.
optim: adam
learning_rate: 0.0001
learning_rate_decay: 1.0
reat_discriminator_learning_rate: 0.0001
reat_policy_learning_rate: 0.0001
dropout: [0.0]
max_grad_norm: 0

# Equation 5 as printed: one sample, at temperature 1, with no baseline.
reat_policy_batch_size: 64
reat_samples: 1
reat_temperature: 1.0
reat_likelihood_weight: 0.0
reat_mismatched_negatives: false
reat_round_discriminator_steps: 20
reat_round_generator_steps: 10

# The paper does not say how long each phase lasts. This is five epochs of its corpus.
train_steps: 150000
reat_discriminator_steps: 10000
reat_adversarial_rounds: 1000

valid_steps: 5000
reat_valid_rounds: 20
save_checkpoint_steps: 2000
keep_checkpoint: 3
tensorboard: true
