from fleetsift_client.cli import main

main()
