from_file: vars file
learnt: vars file
extra: vars file
