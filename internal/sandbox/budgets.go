package sandbox

import (
	"cmp"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const (
	budgetType       = "Microsoft.Consumption/budgets"
	maxNotifications = 5
)

// grainMonths is the length of each time grain, by its name in lower case.
var grainMonths = map[string]int{"monthly": 1, "quarterly": 3, "annually": 12, "billingmonth": 1, "billingquarter": 3, "billingannual": 12}

type budget struct {
	Category   string  `json:"category"`
	Amount     float64 `json:"amount"`
	TimeGrain  string  `json:"timeGrain"`
	TimePeriod struct {
		StartDate string `json:"startDate"`
		EndDate   string `json:"endDate"`
	} `json:"timePeriod"`
	Filter        object                  `json:"filter,omitempty"`
	Notifications map[string]notification `json:"notifications"`
}

type notification struct {
	Enabled       bool     `json:"enabled"`
	Operator      string   `json:"operator"`
	Threshold     float64  `json:"threshold"`
	ThresholdType string   `json:"thresholdType"`
	ContactEmails []string `json:"contactEmails"`
	ContactRoles  []string `json:"contactRoles"`
	ContactGroups []string `json:"contactGroups"`
	Locale        string   `json:"locale,omitempty"`
}

// The Consumption API uses the status as its error code.
func budgetError(status int, format string, args ...any) *armError {
	return fail(status, strconv.Itoa(status), format, args...)
}

func (s *Sandbox) installBudgets() {
	s.model(model{
		typ: budgetType, validate: s.validateBudget,
		put: func(_ *write, res *resource) *reply {
			res.body["eTag"] = strconv.Quote(strconv.Itoa(s.next()))
			res.properties()["currentSpend"] = object{"amount": 0, "unit": "USD"}
			return nil
		},
		missing: func(id resourceID) *armError {
			return budgetError(http.StatusNotFound, "No budget found matching budgetName: %s, under storageScope: %s.", id.name, id.parent)
		},
	})
}

func (s *Sandbox) validateBudget(w *write) *armError {
	sent, f := decode[budget](w.body["properties"])
	if f != nil {
		return f
	}
	if res := s.find(w.id.subscriptionPath()); res != nil && res.state.(*subscription).vended && s.now.Before(res.created.Add(s.governance.minAgeForBudgets)) {
		return budgetError(http.StatusBadRequest, "Cost Management supports only Enterprise Agreement, Web direct and Microsoft Customer Agreement offer types. Subscription %s is not associated with a valid offer type.", w.id.subscription)
	}
	if etag := w.body["eTag"]; etag != nil && w.previous != nil && etag != w.previous["eTag"] {
		return budgetError(http.StatusPreconditionFailed, "The budget has changed since it was read. Read it again for its eTag.")
	}
	if !strings.EqualFold(sent.Category, "Cost") || sent.Amount <= 0 || grainMonths[strings.ToLower(sent.TimeGrain)] == 0 {
		return budgetError(http.StatusBadRequest, "A budget needs the category Cost, an amount above zero and a valid time grain.")
	}
	if f := cmp.Or(s.normalizePeriod(&sent, w.previous), normalizeNotifications(sent.Notifications)); f != nil {
		return f
	}
	w.body = object{"properties": encode(sent)}
	return nil
}

func parseDate(text string) (time.Time, bool) {
	day, _, _ := strings.Cut(text, "T")
	date, err := time.Parse(time.DateOnly, day)
	return date, err == nil
}

// normalizePeriod checks the dates, spells them as Azure does and fills in the end.
func (s *Sandbox) normalizePeriod(sent *budget, previous object) *armError {
	period := &sent.TimePeriod
	start, validStart := parseDate(period.StartDate)
	end, validEnd := parseDate(period.EndDate)
	if period.EndDate == "" {
		end, validEnd = start.AddDate(10, 0, 0), true
	}
	period.StartDate, period.EndDate = start.Format(time.RFC3339), end.Format(time.RFC3339)
	stored, _ := decode[budget](previous["properties"])
	now, months := s.now.UTC(), grainMonths[strings.ToLower(sent.TimeGrain)]
	earliest := time.Date(now.Year(), now.Month()-time.Month((int(now.Month())-1)%months), 1, 0, 0, 0, 0, time.UTC)
	switch {
	case !validStart || start.Day() != 1:
		return budgetError(http.StatusBadRequest, "Please enter a valid start date. It must be the first of a month.")
	case !validEnd || !end.After(start):
		return budgetError(http.StatusBadRequest, "Please enter a valid end date. It must be after the start date.")
	case previous != nil && stored.TimePeriod.StartDate != period.StartDate:
		// https://github.com/Azure/CanadaPubSecALZ/issues/317
		return budgetError(http.StatusBadRequest, "Start date of budgets cannot be updated. Please delete and create a new budget.")
	case previous == nil && (start.Before(earliest) || start.After(now.AddDate(1, 0, 0))):
		return budgetError(http.StatusBadRequest, "The start date must be within the current time grain, or at most twelve months ahead.")
	default:
		return nil
	}
}

func normalizeNotifications(notifications map[string]notification) *armError {
	if len(notifications) > maxNotifications {
		return budgetError(http.StatusBadRequest, "A budget can have at most %d notifications.", maxNotifications)
	}
	for name, n := range notifications {
		n.ThresholdType = cmp.Or(n.ThresholdType, "Actual")
		switch {
		case len(n.ContactEmails)+len(n.ContactRoles)+len(n.ContactGroups) == 0:
			return budgetError(http.StatusBadRequest, "Notification '%s' needs a contact email, role or group.", name)
		case n.Threshold < 0 || n.Threshold > 1000:
			return budgetError(http.StatusBadRequest, "The threshold of notification '%s' must be between 0 and 1000.", name)
		case !containsFold([]string{"GreaterThan", "GreaterThanOrEqualTo", "EqualTo"}, n.Operator) || !containsFold([]string{"Actual", "Forecasted"}, n.ThresholdType):
			return budgetError(http.StatusBadRequest, "Notification '%s' has an invalid operator or threshold type.", name)
		}
		n.ContactEmails, n.ContactRoles, n.ContactGroups = orEmpty(n.ContactEmails), orEmpty(n.ContactRoles), orEmpty(n.ContactGroups)
		notifications[name] = n
	}
	return nil
}

// orEmpty makes a nil list go on the wire as [].
func orEmpty(list []string) []string { return append([]string{}, list...) }
