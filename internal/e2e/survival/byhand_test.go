package survival

import (
	"net/http"
	"strings"
	"testing"

	"github.com/azvend/azvend/internal/sandbox"
)

// The step packages test these one step at a time. Here they befall a whole estate, where one repair could set off another.
func TestAnEstateIsMendedWithoutARestart(t *testing.T) {
	estate := firstRun("landing zones", examples+"landing-zones")
	estate.before = estate.command
	for name, meddle := range map[string]func(st *stage, id, state string) bool{
		"all deployment history is trimmed": func(st *stage, id, _ string) bool {
			return strings.Contains(id, "/microsoft.resources/deployments/") && st.byHand(http.MethodDelete, id, nil)
		},
		"every inherited tag is changed": func(st *stage, id, state string) bool {
			const change = `{"operation": "Merge", "properties": {"tags": {"managedBy": "hand"}}}`
			return strings.Contains(state, `"managedBy":"platform"`) && strings.Contains(state, `"azvend-key"`) &&
				st.byHand(http.MethodPatch, id+"/providers/Microsoft.Resources/tags/default", change)
		},
		"every role of ours is revoked": func(st *stage, id, state string) bool {
			return strings.Contains(id, "/roleassignments/") && strings.Contains(state, "azvend-owner") && st.byHand(http.MethodDelete, id, nil)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			estate.play(t, sandbox.Options{Profile: sandbox.Realistic}, func(st *stage) {
				calm, meddled := st.outcome(), 0
				for id, state := range calm.state {
					if meddle(st, id, state) {
						meddled++
					}
				}
				if meddled == 0 {
					st.t.Fatal("nothing was meddled with")
				}
				st.run()
				st.endsAs(calm)
			})
		})
	}
}

func (st *stage) byHand(method, id string, body any) bool {
	status, reply := st.Admin(method, id, body)
	if status >= http.StatusMultipleChoices {
		st.t.Fatalf("%s %s: %d %s", method, id, status, reply)
	}
	return true
}
