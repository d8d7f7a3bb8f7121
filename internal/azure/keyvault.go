package azure

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/security/keyvault/azsecrets"

	"github.com/azvend/azvend/internal/problem"
)

// ReadSecretAction is the data action that reading a secret's value needs.
const ReadSecretAction = "Microsoft.KeyVault/vaults/secrets/getSecret/action"

var vaultObjectName = regexp.MustCompile(`^[0-9A-Za-z-]{1,127}$`)

// VaultSecret is a secret's value and the version that holds it.
type VaultSecret struct{ Value, Version string }

func (c Cloud) isVault(address *url.URL) bool {
	return strings.HasSuffix(strings.ToLower(address.Hostname()), "."+c.VaultSuffix)
}

// SecretURL is the data-plane address of the current version of a secret in the vault with a resource ID.
func (c Cloud) SecretURL(vaultID, name string) (string, error) {
	vault, err := ParseID(vaultID)
	if err != nil || !vault.Is("Microsoft.KeyVault/vaults") || !vaultObjectName.MatchString(vault.Name) {
		return "", problem.Errorf(problem.Manifest, "%q is not the resource ID of a key vault", vaultID).
			WithFix("use /subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.KeyVault/vaults/NAME")
	}
	if !vaultObjectName.MatchString(name) {
		return "", problem.Errorf(problem.Manifest, "%q is not the name of a Key Vault secret", name).
			WithFix("use 1 to 127 letters, digits and hyphens")
	}
	return "https://" + strings.ToLower(vault.Name) + "." + c.VaultSuffix + "/secrets/" + name, nil
}

// ReadSecret reads the current version of a secret, once a run, from the vault with a resource ID.
func (c *Client) ReadSecret(ctx context.Context, vaultID, name string) (VaultSecret, error) {
	address, err := c.cloud.SecretURL(vaultID, name)
	if err != nil {
		return VaultSecret{}, err
	}
	return Cached(ctx, c, strings.ToLower(address), func(ctx context.Context) (secret VaultSecret, err error) {
		wait := Wait{For: "a new role on the key vault to take effect", Limit: PropagationLimit}
		err = RetryIf(ctx, wait, func(ctx context.Context) (err error) {
			secret, err = c.ReadSecretURL(ctx, address)
			return err
		}, func(err error) bool {
			return lacksVaultRole(err) && (c.Propagating(vaultID) || c.RecentlyGranted(ctx, ReadSecretAction, vaultID, true))
		})
		if refusal, ok := AsError(err); ok {
			refusal.Resource = CleanID(vaultID) + "/secrets/" + name
			return secret, refusal
		}
		return secret, err
	})
}

// lacksVaultRole tells a missing role from the 403 of a vault's firewall or access policies, which waiting does not fix.
func lacksVaultRole(err error) bool {
	refusal, ok := AsError(err)
	return ok && refusal.Status == http.StatusForbidden && strings.Contains(refusal.Message, "not authorized to perform action")
}

// ReadSecretURL reads the secret at https://VAULT/secrets/NAME, which may end in a version.
func (c *Client) ReadSecretURL(ctx context.Context, secretURL string) (VaultSecret, error) {
	address, err := url.Parse(strings.TrimSpace(secretURL))
	if err != nil || address.Scheme != "https" || !c.cloud.isVault(address) || !strings.HasPrefix(address.Path, "/secrets/") {
		return VaultSecret{}, problem.Errorf(problem.Manifest, "%q is not the URL of a Key Vault secret", secretURL).
			WithFix("use https://VAULT.%s/secrets/NAME", c.cloud.VaultSuffix)
	}
	name, version, _ := strings.Cut(strings.Trim(strings.TrimPrefix(address.Path, "/secrets/"), "/"), "/")
	vault, err := azsecrets.NewClient("https://"+address.Host, c.tokens, &azsecrets.ClientOptions{ClientOptions: c.sdk})
	if err != nil {
		return VaultSecret{}, err
	}
	reply, err := vault.GetSecret(ctx, name, version, nil)
	if err != nil {
		return VaultSecret{}, err
	}
	if reply.Value == nil || reply.ID == nil {
		return VaultSecret{}, errors.New("the key vault's reply holds no secret")
	}
	c.Secret(*reply.Value)
	return VaultSecret{*reply.Value, reply.ID.Version()}, nil
}

// SecretVersion gives a secret's current version, once a run. It asks ARM first, so that a planner who may not read
// the value can still see a rotation.
func (c *Client) SecretVersion(ctx context.Context, vaultID, name string) (string, error) {
	address, err := c.cloud.SecretURL(vaultID, name)
	if err != nil {
		return "", err
	}
	return Cached(ctx, c, "version of "+strings.ToLower(address), func(ctx context.Context) (string, error) {
		type metadata struct{ SecretURIWithVersion string }
		found, err := Get[enveloped[metadata]](Impatient(ctx), c, CleanID(vaultID)+"/secrets/"+name, "2023-07-01")
		if versioned := found.Properties.SecretURIWithVersion; err == nil && versioned != "" {
			return path.Base(versioned), nil
		}
		if err != nil && !IsForbidden(err) && !HasCode(err, "SubscriptionNotFound") {
			return "", err
		}
		secret, err := c.ReadSecret(ctx, vaultID, name)
		return secret.Version, err
	})
}
