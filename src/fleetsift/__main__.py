from fleetsift.cli.main import main

main()
