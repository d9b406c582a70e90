# REAT with the paper's adversarial phase, and none of the stabilisers.
reat_base: reat.yaml
save_model: runs/reat_equation5/model

reat_discriminator_learning_rate: 0.0001
reat_policy_learning_rate: 0.0001
reat_policy_batch_size: 64
reat_samples: 1
reat_temperature: 1.0
reat_likelihood_weight: 0.0
reat_mismatched_negatives: false
reat_round_discriminator_steps: 20
reat_round_generator_steps: 10
reat_ranker_reward: 0
reat_flaw_penalty: 0
