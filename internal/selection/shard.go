package selection

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/engine"
)

// Shard is one of Count parts of a fleet, numbered from 1. Shard 0 is only the steps that the parts share.
// The zero value is the whole fleet.
type Shard struct {
	Index, Count int
}

// Set reads "I/N".
func (s *Shard) Set(text string) error {
	index, count, _ := strings.Cut(text, "/")
	i, indexErr := strconv.Atoi(index)
	n, countErr := strconv.Atoi(count)
	if indexErr != nil || countErr != nil || i < 0 || n < 1 || i > n {
		return errors.New("write I/N, with I from 1 to N, or 0/N for only the shared steps")
	}
	*s = Shard{Index: i, Count: n}
	return nil
}

func (s *Shard) String() string {
	if s.Count == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

// Type names the flag's value in help.
func (*Shard) Type() string { return "I/N" }

// holds hashes the address, so that adding a team moves no other team to another shard.
func (s *Shard) holds(subscription address.Address) bool {
	sum := sha256.Sum256([]byte(subscription.String()))
	return int(binary.BigEndian.Uint32(sum[:])%uint32(s.Count))+1 == s.Index
}

// leads is true of the shards that do the top-level work which not every shard can do.
func (s *Shard) leads() bool { return s.Index <= 1 }

// inShard says which steps a shard runs: its own subscriptions, and the shared steps. Those are the
// subscriptions that others need, such as a hub, and the top-level steps that need no other subscription.
func inShard(graph *engine.Graph, shard Shard) func(address.Address) bool {
	if shard.Count == 0 {
		return func(address.Address) bool { return true }
	}
	shared := map[address.Address]bool{{}: true}
	for _, needed := range subscriptionNeeds(graph) {
		for _, subscription := range needed {
			shared[subscription] = true
		}
	}
	needsTeam := graph.Dependants(func(node *engine.Node) bool { return !shared[node.ID.Subscription()] })
	return func(id address.Address) bool {
		subscription := id.Subscription()
		if subscription.IsZero() && needsTeam[id] {
			return shard.Index == 1
		}
		return shared[subscription] || shard.holds(subscription)
	}
}

// subscriptionNeeds gives, for each subscription, the others that its steps directly need.
func subscriptionNeeds(graph *engine.Graph) map[address.Address][]address.Address {
	needs := map[address.Address][]address.Address{}
	for _, node := range graph.Nodes() {
		own := node.ID.Subscription()
		for _, need := range graph.Needs(node.ID) {
			if other := need.Subscription(); !own.IsZero() && !other.IsZero() && other != own {
				needs[own] = append(needs[own], other)
			}
		}
	}
	return needs
}
