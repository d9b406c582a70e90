# REAT on pretrained parts. Prepare the data with `--encoder`, and dialogues with `--context 6`.
save_model: runs/pretrained/model

reat_generator: pretrained
reat_backbone: HuggingFaceTB/SmolLM2-360M-Instruct
reat_lora_rank: 16
reat_discriminator: pretrained
reat_discriminator_backbone: cross-encoder/ms-marco-MiniLM-L6-v2
reat_candidate_count: 2
src_seq_length_trunc: 256
tgt_seq_length_trunc: 64
batch_size: 8
reat_earlier_replies: 1

optim: adam
learning_rate: 0.0005
decay_method: linear
warmup_steps: 5
max_grad_norm: 1

reat_discriminator_learning_rate: 0.00005
reat_mismatched_negatives: true
reat_policy_learning_rate: 0.00003
reat_policy_batch_size: 4
reat_samples: 4
reat_temperature: 0.7
reat_kl_weight: 0.05
reat_likelihood_weight: 0.03
reat_round_discriminator_steps: 4
reat_round_generator_steps: 4

train_steps: 500
reat_discriminator_steps: 100
reat_adversarial_rounds: 10

valid_steps: 250
reat_valid_messages: 64
report_every: 10
save_checkpoint_steps: 50
keep_checkpoint: 2
tensorboard: true
