from tokmill.commands.cli import main

main()
