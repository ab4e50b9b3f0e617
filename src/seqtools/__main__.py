from seqtools.cli import main

main()
