# The flags of setup-gpu-host, for one group. A flag on the command line wins.
gpurig_mirror: tuna
gpurig_cuda: "12.4"
gpurig_cudnn: "9"
