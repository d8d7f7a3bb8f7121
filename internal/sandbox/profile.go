package sandbox

import (
	"fmt"
	"time"
)

// Profile says how slow and unreliable the sandbox is.
type Profile string

// The profiles. An empty Profile is Instant.
const (
	Instant   Profile = "instant"
	Hostile   Profile = "hostile"
	Realistic Profile = "realistic"
)

// ParseProfile checks a profile's name.
func ParseProfile(name string) (Profile, error) {
	switch p := Profile(name); p {
	case Instant, Hostile, Realistic:
		return p, nil
	default:
		return "", fmt.Errorf("unknown profile %q: use %s, %s or %s", name, Instant, Hostile, Realistic)
	}
}

// A delay is something that takes time in Azure. Its value is its length in the realistic profile.
type delay time.Duration

// These lengths are chosen parameters, not measurements.
const (
	aliasDelay          = delay(25 * time.Second)
	visibilityDelay     = delay(5 * time.Second)
	providerDelay       = delay(20 * time.Second)
	roleDelay           = delay(30 * time.Second)
	deploymentDelay     = delay(15 * time.Second)
	containerGroupDelay = delay(43 * time.Second)
	agentDelay          = delay(10 * time.Second)
	// hostileDelay is for what is instant in the other profiles: replication, deletion and the like.
	hostileDelay = delay(0)

	realisticLatency = 80 * time.Millisecond
	hostileShortest  = 500 * time.Millisecond
	hostileLongest   = 2 * time.Second
)

// delay returns how long d takes this time.
func (s *Sandbox) delay(d delay) time.Duration {
	switch {
	case s.hostile():
		return hostileShortest + time.Duration(s.random.Int64N(int64(hostileLongest-hostileShortest)))
	case s.options.Profile == Realistic && !s.preloading:
		return time.Duration(d)
	default:
		return 0
	}
}

func (s *Sandbox) hostile() bool {
	return s.options.Profile == Hostile && !s.preloading
}

// shouldInjectFault is true one time in n in the hostile profile, and never in the others.
func (s *Sandbox) shouldInjectFault(n int) bool {
	return s.hostile() && s.random.IntN(n) == 0
}

// latency is the round trip of one request.
func (s *Sandbox) latency() time.Duration {
	if s.options.Profile == Realistic {
		return realisticLatency
	}
	return 0
}
