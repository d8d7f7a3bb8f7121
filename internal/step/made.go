package step

import (
	"slices"
	"strconv"
	"strings"

	"github.com/azvend/azvend/internal/azure"
)

// Azure keeps only a deployment's last run, which lists no resource that an earlier version made and no inline child.
// So the record's own tags, azvend-made-1 and on, hold a short digest of each.
const (
	madeTag      = ReservedPrefix + "made-"
	mostMadeTags = 8
	// Forty bits: a digest only has to tell a resource from the others in its subscription.
	digestLength = 8
)

// Made is a list of digests of IDs.
type Made []string

func digestOf(id string) string { return stableSuffix(azure.IDKey(id))[:digestLength] }

// MadeIn gives the digests in a record's tags.
func MadeIn(tags Tags) (made Made) {
	for n := 1; n <= mostMadeTags; n++ {
		made = append(made, strings.Fields(tags.Get(madeTag+strconv.Itoa(n)))...)
	}
	return made
}

// Has reports whether an ID is among them.
func (m Made) Has(id string) bool { return len(m) > 0 && slices.Contains(m, digestOf(id)) }

// With gives the list with more IDs at its end.
func (m Made) With(ids ...string) Made {
	for _, id := range ids {
		m = append(m, digestOf(id))
	}
	return m
}

// Onto gives tags with as many of the digests as fit, the first ones first. What is left out counts as foreign.
func (m Made) Onto(tags Tags) Tags {
	var distinct []string
	for _, digest := range m {
		if !slices.Contains(distinct, digest) {
			distinct = append(distinct, digest)
		}
	}
	n := 0
	for digests := range slices.Chunk(distinct, longestTagValue/(digestLength+1)) {
		if n++; n <= mostMadeTags && len(tags) < MaxTags {
			tags = tags.With(Tags{madeTag + strconv.Itoa(n): strings.Join(digests, " ")})
		}
	}
	return tags
}
