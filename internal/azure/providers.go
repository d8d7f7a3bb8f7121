package azure

import (
	"cmp"
	"context"
	"net/http"
	"time"
)

const (
	providerVersion = "2022-09-01"
	featureVersion  = "2021-07-01"
)

// Provider is a resource provider's registration state in a subscription.
type Provider struct {
	Namespace         string
	RegistrationState string
}

// Providers lists all the resource providers, registered in the subscription or not.
func (c *Client) Providers(ctx context.Context, subscription string) ([]Provider, error) {
	return List[Provider](ctx, c, SubscriptionScope(subscription)+"/providers", providerVersion)
}

// Provider reads a resource provider at a subscription's scope or the tenant's, and gives nil if there is no such namespace.
func (c *Client) Provider(ctx context.Context, scope, namespace string) (*Provider, error) {
	return Find[Provider](ctx, c, Collection(scope, namespace), providerVersion)
}

// RegisterProvider starts a registration, and does not wait for it: see OnceRegistered.
func (c *Client) RegisterProvider(ctx context.Context, subscription, namespace string) error {
	wait := Wait{For: "another registration in the subscription", Limit: 5 * time.Minute}
	return RetryWhile(ctx, wait, func(ctx context.Context) error {
		id := Collection(SubscriptionScope(subscription), namespace)
		provider, err := Send[Provider](ctx, c, http.MethodPost, id+"/register", providerVersion, nil)
		if provider.RegistrationState == "Registering" {
			c.registering.Store(IDKey(id), time.Now())
		}
		return err
	}, "ConflictingConcurrentWriteNotAllowed")
}

// OnceRegistered repeats a write that is refused while its provider is registering. Reads are cheaper than writes, so
// it watches the provider in between. It does not rely on that alone, since a region can be ready long before the rest.
// https://learn.microsoft.com/azure/azure-resource-manager/management/resource-providers-and-types
func (c *Client) OnceRegistered(ctx context.Context, subscription, namespace string, write func(context.Context) error) error {
	const blindly, limit = 30 * time.Second, 15 * time.Minute
	scope := SubscriptionScope(subscription)
	var last error
	start, tried, pause := time.Now(), time.Time{}, time.Duration(0)
	try := func(ctx context.Context) bool {
		last, tried, pause = write(ctx), time.Now(), 2*pause+retryingPause
		return !HasCode(last, "MissingSubscriptionRegistration", "MissingRegistrationForResourceProvider", "SubscriptionNotRegistered")
	}
	// A write just after registering would be refused, and still count against the provider's rate limit.
	if begun, ours := c.registering.Load(IDKey(Collection(scope, namespace))); ours {
		tried = begun.(time.Time)
	}
	err := Poll(ctx, Wait{For: namespace + " to be registered", Limit: limit}, func(ctx context.Context) (bool, error) {
		if time.Since(tried) >= blindly {
			return try(ctx), nil
		}
		provider, err := c.Provider(Impatient(ctx), scope, namespace)
		switch state := cmp.Or(provider, &Provider{}).RegistrationState; {
		case state == "Registered":
			return time.Since(tried) >= pause && try(ctx), nil
		case state == "Registering" || err != nil && c.Propagating(scope):
			return false, nil
		default:
			// Nobody is registering it, so the refusal stands.
			return last != nil && time.Since(start) > staleFor, nil
		}
	})
	if ctx.Err() != nil {
		return err
	}
	return last
}

// FeatureID is the ID of a preview feature in a subscription.
func FeatureID(subscription, namespace, name string) string {
	return ResourceID(Collection(SubscriptionScope(subscription), "Microsoft.Features"), namespace+"/features", name)
}

// FeatureState gives NotRegistered, Registering, Registered, or Pending while Microsoft has yet to approve.
func (c *Client) FeatureState(ctx context.Context, id string) (string, error) {
	feature, err := Get[enveloped[struct{ State string }]](ctx, c, id, featureVersion)
	return feature.Properties.State, err
}

// RegisterFeature starts the registration of a preview feature.
func (c *Client) RegisterFeature(ctx context.Context, id string) error {
	_, err := Send[struct{}](ctx, c, http.MethodPost, id+"/register", featureVersion, nil)
	return err
}
