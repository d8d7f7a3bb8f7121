package survival

import (
	"runtime/debug"
	"testing"
)

// Each of the many worlds is small and short-lived, so collecting less often saves much time for little memory.
func TestMain(m *testing.M) {
	debug.SetGCPercent(800)
	m.Run()
}
