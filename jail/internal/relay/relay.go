// Package relay is the part of the proxy that runs inside the jail, as git's ssh
// and signing programs. It holds no secret and decides nothing: it only carries
// requests to the supervisor, under the calling command's token.
package relay

// Path is where commands see the supervisor's executable.
const Path = "/run/proofcage/bin/proofcage-relay"
