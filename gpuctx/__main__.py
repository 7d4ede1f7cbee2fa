from gpuctx.cli import main

main()
