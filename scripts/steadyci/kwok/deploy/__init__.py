"""The ways to deploy. Each implements `deployer.Deployer`, and `steps` picks among them."""
