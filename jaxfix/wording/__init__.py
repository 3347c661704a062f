"""Turn remarks, needs and objections into English. Nothing that makes a decision imports this package."""
