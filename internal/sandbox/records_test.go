package sandbox_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/azvend/azvend/internal/sandbox"
)

func TestARecordKeepsItsMakerAndShowsARemake(t *testing.T) {
	inScene(t, sandbox.Options{}, func(s *scene) {
		const id, body = sceneGroup + "/providers/Microsoft.Network/routeTables/rt", `{"location": "westeurope"}`
		find := func(records []sandbox.Record) sandbox.Record {
			return records[slices.IndexFunc(records, func(r sandbox.Record) bool { return r.ID == id })]
		}
		s.must(s.Grant(s.ObjectID(sceneStranger), "Contributor", sceneGroup))
		s.As(sceneStranger, http.MethodPut, id, body)
		s.Admin(http.MethodPut, id, body)
		first := find(s.Records())
		if first.Maker != s.ObjectID(sceneStranger) || !first.Tracked {
			s.t.Errorf("after an update by another: %+v", first)
		}

		s.Admin(http.MethodDelete, id, nil)
		s.Admin(http.MethodPut, id, body)
		if gone, again := find(s.Removed()), find(s.Records()); gone.Serial != first.Serial || again.Serial <= first.Serial || again.Maker == first.Maker {
			s.t.Errorf("removed %+v, and made again %+v", gone, again)
		}
	})
}
