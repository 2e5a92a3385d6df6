"""What every part shares: the model of a run, findings, configs, masking and text."""
