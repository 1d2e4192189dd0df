from whyserve.cli.main import main

main()
