"""Group refinement: filter each group of similar patches with the statistics of an earlier estimate, the pilot."""

import numpy as np

from denoise.parallel.kernel import kernel, subroutine
from denoise.parallel.matrices import multiply, negated_inverse, transpose
from denoise.parallel.simd import LANES, load, padded, splat, store, total, zero, zeros, aligned_copy
from denoise.parallel.tiles import Box, Stage
from denoise.restore.filters import correlate
from denoise.restore.matching import match
from denoise.restore.patch_kernels import gather, grid_corners, scatter
from denoise.restore.presets import Round
from denoise.tune import X

def refine(noisy: Stage, pilot: Stage, settings: Round, deviations: np.ndarray) -> Stage:
    size, count, radius = settings.patch, settings.group, settings.radius
    reach = radius + size
    C = len(deviations)
    white = np.ptp(deviations,axis=(1,2)).max() == 0 or X['wexp']==0
    if white: taps = (1/np.sqrt((deviations**2).mean(axis=(1,2),keepdims=True)))
    else:
        n=deviations.shape[-1]; e=X['wexp']
        w=deviations**-e
        w/=np.sqrt(((w*deviations)**2).mean(axis=(1,2),keepdims=True))
        T=X['taps']; cs=np.cos(np.pi*np.outer(np.arange(n),np.arange(-T,T+1))/n); ip=np.linalg.pinv(cs[:,T:]*np.r_[1,[2]*T]); h=ip@w@ip.T
        ix=abs(np.arange(-T,T+1)); taps=h[:,ix][:,:,ix]
    T=taps.shape[-1]//2
    sets = [slice(0,1)] if C==1 else {0:[slice(0,3)],1:[slice(0,1),slice(1,3)],2:[slice(0,1),slice(1,2),slice(2,3)]}[X['split']]

    def compute(box: Box, residual: np.ndarray, estimate: np.ndarray) -> np.ndarray:
        covered = box.grow(reach)
        residual -= estimate
        guide, wres = correlate(estimate,taps), correlate(residual,taps)
        if T: estimate, residual = aligned_copy(estimate[:,T:-T,T:-T]), aligned_copy(residual[:,T:-T,T:-T])
        references = grid_corners(box, noisy.bounds, size, settings.step, covered)
        mc=X['mc']
        groups = match(aligned_copy(guide[:mc]+np.float32(settings.match)*wres[:mc]), covered, noisy.bounds, references, size=size, count=count, radius=radius)
        target=aligned_copy(estimate+np.float32(settings.feedback)*residual)
        probe=aligned_copy(guide+np.float32(settings.feedback)*wres) if settings.mode else guide
        sums = zeros((C+len(sets), *covered.shape))
        for i,s in enumerate(sets):
            n=(s.stop-s.start)*size*size;N=padded(n);k=count;Z=lambda *s:zeros(s)
            lam=settings.ridge*(X['cl'] if i else 1)
            _filter(guide[s],probe[s],estimate[s],target[s],groups,size,lam,settings.mode,sums[s.start+i:s.stop+i+1],Z(k,N),Z(k,N),Z(N,k),Z(k,k),Z(k,k),Z(k,k),Z(k,N),Z(4,k),Z(N),Z(N),Z(k))
        return sums

    def average(box: Box, sums: np.ndarray) -> np.ndarray:
        out=zeros((C,*box.shape))
        for i,s in enumerate(sets): np.divide(sums[s.start+i:s.stop+i],sums[s.stop+i],out=out[s])
        return out

    summed = Stage(noisy.bounds, compute, (noisy, pilot), margin=reach+T, spill=reach)
    return Stage(noisy.bounds, average, (summed,), kept=False)


@subroutine
def _centre(patches: np.ndarray, mean: np.ndarray) -> None:
    count, length = patches.shape
    for j in range(0, length, LANES):
        value = zero(patches)
        for i in range(count):
            value += load(patches, i * length + j)
        value *= splat(np.float32(1 / count))
        store(mean, j, value)
        for i in range(count):
            store(patches, i * length + j, load(patches, i * length + j) - value)


@kernel
def _filter(g,pr,x,z,groups,p,lam,mode,S,X,Z,T,A,B,W,O,sv,m,mz,w):
    k=groups.shape[1];n=g.shape[0]*p*p;N=X.shape[1]
    for gi in range(len(groups)):
        c=groups[gi];gather(g,c,p,X);_centre(X,m)
        transpose(T,X,k,N);multiply(A,X,T,k,n,k)
        l=lam*n;top=np.float32(0)
        for i in range(k):top=max(top,A[i,i])
        l2=max(l,2e-4*top)
        for i in range(k):A[i,i]+=l2
        negated_inverse(A,sv)
        L=splat(np.float32(l*l/l2))
        gather(z,c,p,Z);_centre(Z,mz)
        if mode==1:
            gather(pr,c,p,X);_centre(X,m);multiply(B,X,T,k,n,k);multiply(W,B,A,k,k,k)
            for j in range(0,k*k,16): store(W,j,zero(W)-load(W,j))
            gather(x,c,p,X);_centre(X,m);multiply(O,W,X,k,k,N)
        for j in range(0,k*k,16): store(A,j,load(A,j)*L)
        for i in range(k):A[i,i]+=1
        if mode==0:
            multiply(O,A,Z,k,k,N)
        for i in range(k):
            s=zero(A)
            for j in range(0,k,16):
                e=load(A,i*k+j);s+=e*e
            w[i]=1/(total(s)+1/k)
            for j in range(0,N,16): store(O,i*N+j,load(O,i*N+j)+load(mz,j))
        scatter(S,c,p,O,w)
