from presync.cli import main

main()
