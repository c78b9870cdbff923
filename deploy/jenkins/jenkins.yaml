# Start-up configuration: point CASC_JENKINS_CONFIG here. Each apply merges Varroa's document into this file, so
# a value that is set here cannot be set in the cell's bundle too.
jenkins:
  numExecutors: 0
  slaveAgentPort: -1 # inbound runners come through the door, by WebSocket
  securityRealm:
    local:
      allowsSignup: false
  authorizationStrategy:
    projectMatrix:
      entries:
        - user:
            name: varroa
            permissions: [Overall/Administer]
        - user:
            name: varroa-door
            permissions: [Overall/Read, Agent/Connect]
