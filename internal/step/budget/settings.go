package budget

import (
	"regexp"
	"strings"
	"time"

	"github.com/azvend/azvend/internal/problem"
	"github.com/azvend/azvend/internal/step"
)

// Settings are the keys of a budget that its step takes.
type Settings struct {
	Name          string                  `json:"name" jsonschema_description:"The name in Azure. The default is the key."`
	Amount        float64                 `json:"amount" jsonschema:"required,minimum=0.01" jsonschema_description:"The amount for each period, in the billing currency."`
	TimeGrain     string                  `json:"timeGrain" jsonschema:"default=Monthly,enum=Monthly,enum=Quarterly,enum=Annually,enum=BillingMonth,enum=BillingQuarter,enum=BillingAnnual" jsonschema_description:"The period."`
	StartDate     date                    `json:"startDate" jsonschema_description:"The first of a month. The default is this month's. It counts only when the budget is made."`
	EndDate       date                    `json:"endDate" jsonschema_description:"The default is ten years after the start."`
	Notifications map[string]notification `json:"notifications" jsonschema_description:"Up to five alerts."`
}

type notification struct {
	Threshold     float64  `json:"threshold" jsonschema:"required,minimum=0,maximum=1000" jsonschema_description:"A percentage of the amount."`
	ThresholdType string   `json:"thresholdType" jsonschema:"default=Actual,enum=Actual,enum=Forecasted" jsonschema_description:"Whether what is spent or what is forecast counts."`
	Operator      string   `json:"operator" jsonschema:"default=GreaterThan,enum=GreaterThan,enum=GreaterThanOrEqualTo" jsonschema_description:"How the cost is compared with the threshold."`
	ContactEmails []string `json:"contactEmails" jsonschema_description:"Addresses to tell."`
	ContactRoles  []string `json:"contactRoles" jsonschema_description:"Roles whose holders are told."`
	ContactGroups []string `json:"contactGroups" jsonschema_description:"The IDs of action groups."`
	Locale        string   `json:"locale" jsonschema_description:"The language of the email, such as en-gb."`
	Enabled       bool     `json:"enabled" jsonschema:"default=true" jsonschema_description:"Whether the alert is sent."`
}

func (n notification) Check() problem.List {
	if len(n.ContactEmails)+len(n.ContactRoles)+len(n.ContactGroups) > 0 {
		return nil
	}
	return problem.List{problem.Invalid("", "add contactEmails, contactRoles or contactGroups", "this notification has nobody to tell")}
}

// date is a day such as 2027-01-01, or blank.
type date string

// UnmarshalText also takes the timestamp that Azure and Terraform write.
func (d *date) UnmarshalText(text []byte) error {
	day := dayOf(strings.TrimSpace(string(text)))
	if _, err := time.Parse(time.DateOnly, string(day)); err != nil {
		return problem.Invalid("", "write it like 2027-01-01", "%q is not a date", text)
	}
	*d = day
	return nil
}

func dayOf(timestamp string) date {
	day, _, _ := strings.Cut(timestamp, "T")
	return date(day)
}

func (d date) timestamp() string {
	if d == "" {
		return ""
	}
	return string(d) + "T00:00:00Z"
}

type input struct {
	Settings
	step.Child
}

var budgetName = regexp.MustCompile(`^[\w-]{1,63}$`)

func (in input) Check() problem.List {
	const mostNotifications = 5
	var problems problem.List
	if !budgetName.MatchString(in.Name) {
		problems.Add(problem.Invalid("name", `use up to 63 letters, digits, "-" and "_"`, "%q cannot be the name of a budget", in.Name))
	}
	if len(in.Notifications) > mostNotifications {
		problems.Add(problem.Invalid("notifications", "remove some, or add another budget", "a budget has at most %d notifications", mostNotifications))
	}
	if in.StartDate != "" && !strings.HasSuffix(string(in.StartDate), "-01") {
		problems.Add(problem.Invalid("startDate", "use the first of the month, or leave it out", "a budget cannot start on %s", in.StartDate))
	}
	if in.EndDate != "" && in.EndDate <= in.StartDate {
		problems.Add(problem.Invalid("endDate", "move it later", "this budget ends before it starts"))
	}
	return problems
}
