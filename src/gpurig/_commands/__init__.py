"""The command line. Each module here registers its commands when `application.register` imports it."""
