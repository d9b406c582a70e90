"""The training recipes, which ship in the wheel as `onmt_reat.recipes`."""
