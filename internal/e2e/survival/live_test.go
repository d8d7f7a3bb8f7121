//go:build live

package survival

import (
	"os"
	"testing"
)

// TestLive makes billable resources in a real tenant.
func TestLive(t *testing.T) { liveCheck(t, os.Getenv) }
