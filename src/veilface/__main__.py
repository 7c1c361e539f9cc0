from veilface.cli.app import main

main()
