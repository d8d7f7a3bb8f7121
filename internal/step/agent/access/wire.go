package access

import (
	"strings"

	"github.com/azvend/azvend/internal/address"
	"github.com/azvend/azvend/internal/engine"
	"github.com/azvend/azvend/internal/pool"
	"github.com/azvend/azvend/internal/step"
	"github.com/azvend/azvend/internal/value"
)

// The kinds of step. All are in Azure DevOps: GitHub has no pool to make, and takes no Azure identity.
const (
	PoolKind        engine.Kind = "pool"
	ProjectKind     engine.Kind = "project"
	EntitlementKind engine.Kind = "entitlement"
	RoleKind        engine.Kind = "poolRole"
)

func (p Pool) organizationName() string {
	organization, _ := pool.ParseOrganization(p.url)
	return strings.ToLower(organization.Name())
}

func (p Pool) poolPath() string { return p.organizationName() + "/" + strings.ToLower(p.name) }

// Any number of subscriptions share the step that makes a pool.
func (p Pool) address() address.Address { return address.New("pools", p.poolPath()) }

func (p Pool) entitlementAddress(identity address.Address) address.Address {
	return identity.Child("entitlement", p.organizationName())
}

func (p Pool) roleAddress(identity address.Address) address.Address {
	return identity.Child("poolRole", p.poolPath())
}

// Declare records an entry's pool, whose credential then also serves for agents there that have left the manifest.
// It adds the steps that make the pool and open it to projects, and gives their addresses.
func (all *Pools) Declare(b *step.Builder, e step.Entry, settings Settings) (steps []address.Address) {
	p := settings.Pool()
	if p == nil {
		return nil
	}
	all.declared = append(all.declared, *p)
	awaitsSecret := e.HasDependsOn() && p.Secret.IsSet() && p.UsesIdentity()
	all.awaited[p.signInKey()] = all.awaited[p.signInKey()] || awaitsSecret
	if !settings.AzureDevOps.isComplete() {
		return nil
	}
	tree := e.Tree.Get(p.Key())
	made := b.Once(&engine.Node{ID: p.address(), Kind: PoolKind, Step: all.poolStep(), Input: tree})
	if awaitsSecret {
		b.After(made, func() []address.Address { return b.Prerequisites(e) })
	}
	for _, project := range tree.Get("projects").AsList() {
		steps = append(steps, b.Once(&engine.Node{
			ID: made.ID.Child("projects", strings.ToLower(project.Text)), Kind: ProjectKind, Step: all.projectStep(), Needs: []address.Address{made.ID},
			Input: value.Wire(tree, func(in *input) value.Wires { return value.Wires{&in.Project: project} }),
		}).ID)
	}
	return append(steps, made.ID)
}

// isComplete is false if there is no such pool, or if its mistakes have been reported.
func (d *DevOps) isComplete() bool { return d != nil && d.Pool != "" && d.Organization != "" }

// Admit adds the steps that let a principal register agents in an entry's pool, unless a secret does that. Their
// addresses start with identity. It gives the address of the last one, or zero.
func (all *Pools) Admit(b *step.Builder, e step.Entry, settings Settings, identity address.Address, principal *value.Value) address.Address {
	p := settings.Pool()
	if !settings.AzureDevOps.isComplete() || p.Secret.IsSet() {
		return address.Address{}
	}
	all.joined[identity] = appendPool(all.joined[identity], *p)
	tree := value.Wire(e.Tree.Get(p.Key()), func(in *input) value.Wires { return value.Wires{&in.Principal: principal} })
	entitlement := b.Once(&engine.Node{ID: p.entitlementAddress(identity), Kind: EntitlementKind, Step: all.entitlementStep(), Input: tree})
	return b.Once(&engine.Node{
		ID: p.roleAddress(identity), Kind: RoleKind, Step: all.roleStep(identity), Input: tree, Needs: []address.Address{entitlement.ID, p.address()},
	}).ID
}
