from gpurig.cli.program import main

main()
