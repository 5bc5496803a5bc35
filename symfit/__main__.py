from symfit.cli.main import main

main()
