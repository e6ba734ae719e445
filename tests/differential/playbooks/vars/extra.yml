{filed: extra file}
