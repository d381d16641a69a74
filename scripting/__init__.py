"""What the scripts of dataset_generate, train_model and eval_tuner share. It imports none of those."""
