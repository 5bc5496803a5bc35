"""The families from which systems of differential equations are drawn."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Family(NamedTuple):
    model: str
    responses: str
    times: Any
    typical: str  # each parameter's value; with a slash if it is a rate, or a star if it is a time
    spread: float = 0.3  # of the logarithms of the true values
    noise: float = 0.03  # as a share of each response's standard deviation


def _even(end: float, count: int) -> Any:
    return np.linspace(0, end, count + 1)[1:]


def _numbered(pattern: str, numbers: Any, joint: str = "; ") -> str:
    return joint.join(pattern.format(i=i, h=i - 1, j=i + 1) for i in numbers)


def _competition(count: int) -> str:
    return "; ".join(
        f"dN{i}/dt = N{i}*(r{i} + {' + '.join(f'a{i}{j}*N{j}' for j in range(count))}); "
        f"N{i}(0) = {0.1 + 0.25 * i}"
        for i in range(count)
    )


_DOSING = np.array([0.1, 0.25, 0.5, 0.75, 1, 1.5, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 24, 36, 48])
FAMILIES = {
    "consecutive reactions": Family(
        "dA/dt = -k1*A; dB/dt = k1*A - k2*B; A(0) = A0; B(0) = 0",
        "A B",
        _even(20, 15),
        "k1=.4/ k2=.1/ A0=50",
        0.6,
    ),
    "reversible binding": Family(
        "dC/dt = kon*(R - C)*(3 - C) - koff*C; C(0) = 0",
        "C",
        _even(10, 25),
        "kon=.2/ koff=.1/ R=2",
        0.3,
        0.01,
    ),
    "two compartments, oral": Family(
        "dG/dt = -ka*G; dC/dt = ka*G - (ke + k12)*C + k21*P; dP/dt = k12*C - k21*P; "
        "G(0) = 100; C(0) = 0; P(0) = 0; conc = C/V",
        "conc",
        _DOSING,
        "ka=2/ ke=.2/ k12=.4/ k21=.15/ V=12",
        0.3,
        0.01,
    ),
    "saturable elimination": Family(
        "dG/dt = -ka*G; dC/dt = ka*G/V - Vm*C/(Km + C); G(0) = 500; C(0) = 0",
        "C",
        _DOSING,
        "ka=1.2/ V=30 Vm=1/ Km=3",
        0.3,
        0.01,
    ),
    "infusion of unknown length": Family(
        "dC/dt = where(t < T, R, 0) - k*C; C(0) = 0", "C", _even(24, 30), "T=6* R=5/ k=.25/", 0.4
    ),
    "absorption after a lag": Family(
        "dG/dt = -where(t > lag, ka, 0)*G; dC/dt = where(t > lag, ka, 0)*G - ke*C; G(0) = 100; "
        "C(0) = 0; conc = C/V",
        "conc",
        _DOSING,
        "lag=.8* ka=1/ ke=.1/ V=20",
    ),
    "indirect response": Family(
        "dC/dt = -ke*C; dR/dt = kin*(1 - C**n/(IC50**n + C**n)) - kout*R; C(0) = 20; "
        "R(0) = kin/kout",
        "C R",
        _even(48, 24),
        "ke=.15/ kin=30/ kout=.3/ IC50=2 n=2",
    ),
    "Monod growth": Family(
        "dX/dt = mu*S/(Ks + S)*X - kd*X; dS/dt = -mu*S/(Ks + S)*X/g; X(0) = X0; S(0) = 20",
        "X S",
        _even(30, 30),
        "mu=.5/ Ks=3 kd=.02/ g=.5 X0=.1",
    ),
    "SEIR, cases only": Family(
        "dS/dt = -b*S*I/1e6; dE/dt = b*S*I/1e6 - s*E; dI/dt = s*E - g*I; S(0) = 1e6; E(0) = 0; "
        "I(0) = I0; cases = s*E",
        "cases",
        _even(150, 50),
        "b=.6/ s=.25/ g=.2/ I0=20",
        0.2,
    ),
    "viral load": Family(
        "dT/dt = -b*T*V; dI/dt = b*T*V - d*I; dV/dt = q*I - c*V; T(0) = 4e8; I(0) = 0; V(0) = 0.1; "
        "load = log(V)",
        "load",
        _even(10, 30),
        "b=3e-5/ d=2/ q=.012/ c=5/",
        0.2,
    ),
    "predator and prey, 6 cycles": Family(
        "dH/dt = a*H - b*H*L; dL/dt = d*H*L - c*L; H(0) = H0; L(0) = L0",
        "H L",
        _even(60, 80),
        "a=.6/ b=.03/ d=.025/ c=.8/ H0=15 L0=6",
        0.25,
        0.1,
    ),
    "prey only": Family(
        "dH/dt = a*H - H*L*b; dL/dt = d*H*L - c*L; H(0) = H0; L(0) = 6",
        "H",
        _even(40, 60),
        "a=.6/ b=.03/ d=.025/ c=.8/ H0=15",
        0.25,
        0.05,
    ),
    "FitzHugh-Nagumo, voltage only": Family(
        "dV/dt = c*(V - V**3/3 + R); dR/dt = -(g*V - a + b*R); V(0) = -1; R(0) = 1",
        "V",
        _even(30, 120),
        "c=3/ g=.33/ a=.07/ b=.07/",
        0.2,
        0.1,
    ),
    "van der Pol, stiff": Family(
        "du/dt = v; dv/dt = mu*(1 - u**2)*v - w*u; u(0) = 2; v(0) = 0",
        "u",
        _even(150, 100),
        "mu=30 w=1",
        0.2,
    ),
    "driven oscillator": Family(
        "du/dt = v; dv/dt = -w*u - c*v + F*cos(f*t); u(0) = u0; v(0) = 0",
        "u",
        _even(40, 150),
        "w=4 c=.2 F=1.5 f=1.1 u0=1",
        0.25,
        0.05,
    ),
    "Brusselator": Family(
        "dU/dt = a - (b + d)*U + c*U**2*V; dV/dt = b*U - c*U**2*V; U(0) = U0; V(0) = V0",
        "U V",
        _even(30, 60),
        "a=1/ b=3/ c=1/ d=1/ U0=1 V0=1.5",
        0.1,
        0.05,
    ),
    "Lorenz": Family(
        "dX/dt = s*(W - X); dW/dt = X*(r - Z) - W; dZ/dt = X*W - b*Z; X(0) = X0; W(0) = W0; "
        "Z(0) = Z0",
        "X W Z",
        _even(4, 80),
        "s=10 r=28 b=2.7 X0=-8 W0=7 Z0=27",
        0.1,
        0.05,
    ),
    "repressilator": Family(
        "; ".join(
            f"dP{i}/dt = a{i}/(1 + P{(i + 2) % 3}**n) - g*P{i}; P{i}(0) = {1 + 2 * i}"
            for i in range(3)
        ),
        "P0 P1 P2",
        _even(30, 50),
        "a0=10/ a1=12/ a2=8/ n=3.5 g=1/",
        0.15,
        0.05,
    ),
    "enzyme mechanism, stiff": Family(
        "dS/dt = -kf*S*(0.01 - C) + kr*C; dC/dt = kf*S*(0.01 - C) - (kr + kc)*C; dP/dt = kc*C; "
        "S(0) = 1; C(0) = 0; P(0) = 0",
        "C P",
        np.geomspace(1e-5, 100, 40),
        "kf=2000/ kr=500/ kc=5/",
        0.5,
    ),
    "Oregonator, stiff": Family(
        "dX/dt = s*(W - X*W + X - q*X**2); dW/dt = (Z - W - X*W)/s; dZ/dt = w*(X - Z); X(0) = 1; "
        "W(0) = 2; Z(0) = 3; lW = log(W); lZ = log(Z)",
        "lW lZ",
        _even(360, 90),
        "s=77 q=8e-6 w=.16",
        0.1,
    ),
    "HIRES, stiff": Family(
        "dA/dt = -k1*A + k2*B + k6*C + 0.0007; dB/dt = k1*A - (k2 + k3)*B; "
        "dC/dt = -(k6 + k1)*C + k2*D + k5*E; dD/dt = k3*B + k1*C - (k4 + k2)*D; "
        "dE/dt = -(k1 + k5)*E + k2*(F + G); dF/dt = -kp*F*H + k4*D + k1*E - k2*F + k4*G; "
        "dG/dt = kp*F*H - km*G; dH/dt = -kp*F*H + km*G; A(0) = 1; B(0) = 0; C(0) = 0; D(0) = 0; "
        "E(0) = 0; F(0) = 0; G(0) = 0; H(0) = 0.0057",
        "A B D F H",
        np.geomspace(0.05, 320, 30),
        "k1=1.7 k2=.43 k3=8.3 k4=.69 k5=.035 k6=8.3 kp=280 km=1.8",
        0.2,
    ),
    "four competing species": Family(
        _competition(4),
        "N0 N1 N2 N3",
        _even(25, 40),
        "r0=1/ r1=.7/ r2=-.2/ r3=.5/ a00=-.8/ a01=-.3/ a02=-.9/ a03=.1/ a10=.2/ a11=-.6/ "
        "a12=-.5/ a13=-.3/ "
        "a20=.7/ a21=.4/ a22=-.2/ a23=-.1/ a30=-.4/ a31=.3/ a32=.1/ a33=-.5/",
        0.2,
        0.02,
    ),
    "eight life stages": Family(
        f"dS1/dt = -(m1 + g1)*S1; "
        f"{_numbered('dS{i}/dt = g{h}*S{h} - (m{i} + g{i})*S{i}', range(2, 8))}; "
        f"dS8/dt = g7*S7 - m8*S8; {_numbered('S{i}(0) = n{i}', range(1, 9))}",
        _numbered("S{i}", range(1, 9), " "),
        np.linspace(0, 10, 31),
        _numbered("m{i}=.15/", range(1, 9), " ")
        + " "
        + _numbered("g{i}=.6/", range(1, 8), " ")
        + " "
        + " ".join(f"n{i}={20000 / i**1.5:.0f}" for i in range(1, 9)),
        0.4,
        0.05,
    ),
    "pathway of eight steps": Family(
        "dM1/dt = -V1*M1/(K1 + M1); "
        + _numbered(
            "dM{i}/dt = V{h}*M{h}/(K{h} + M{h}) - V{i}*M{i}/(K{i} + M{i}) - d{i}*M{i}", range(2, 9)
        )
        + "; M1(0) = 10; "
        + _numbered("M{i}(0) = 0", range(2, 9)),
        _numbered("M{i}", range(1, 9), " "),
        _even(40, 40),
        _numbered("V{i}=1.5/ K{i}=2", range(1, 9), " ")
        + " "
        + _numbered("d{i}=.03/", range(2, 9), " "),
        0.3,
        0.02,
    ),
    "cascade, ends only": Family(
        "dA/dt = a1*exp(-e*t)*(1 - A) - d1*A; dB/dt = a2*A*(1 - B) - d2*B; "
        "dC/dt = a3*B*(1 - C) - d3*C; "
        "dD/dt = a4*C*(1 - D) - d4*D; A(0) = 0; B(0) = 0; C(0) = 0; D(0) = 0; out = s*D",
        "A out",
        _even(60, 40),
        "a1=1/ e=.15/ d1=.3/ a2=.8/ d2=.2/ a3=.5/ d3=.4/ a4=1/ d4=.15/ s=300",
        0.3,
        0.02,
    ),
    "Goodwin, one state seen": Family(
        "dM/dt = a/(1 + R**n) - b*M; dP/dt = c*(M - P); dR/dt = e*(P - R); M(0) = M0; "
        "P(0) = 1; R(0) = 1.2",
        "M",
        _even(120, 80),
        "a=1/ b=.2/ c=.25/ e=.15/ n=14 M0=.3",
        0.1,
        0.05,
    ),
    "food chain": Family(
        "dU/dt = r*U*(1 - U/K) - a*U*V/(h + U); dV/dt = a*U*V/(h + U) - d*V - b*V*W/(g + V); "
        "dW/dt = b*V*W/(g + V) - m*W; U(0) = 0.8; V(0) = 0.2; W(0) = 8",
        "U V W",
        _even(200, 150),
        "r=1/ K=1 a=1.67/ h=.33 d=.4/ b=.05/ g=.5 m=.01/",
        0.05,
        0.05,
    ),
    "Duffing": Family(
        "du/dt = v; dv/dt = -c*v - a*u - b*u**3 + F*cos(1.2*t); u(0) = u0; v(0) = v0",
        "u",
        _even(40, 150),
        "c=.3 a=-1 b=1 F=.3 u0=1 v0=-.2",
        0.1,
        0.05,
    ),
    "bursting neuron": Family(
        "dV/dt = W - a*V**3 + b*V**2 - Z + J; dW/dt = 1 - d*V**2 - W; dZ/dt = r*(4*(V + 1.6) - Z); "
        "V(0) = -1; W(0) = -5; Z(0) = 2",
        "V",
        _even(100, 400),
        "a=1 b=3 J=3 d=5 r=.006",
        0.03,
        0.1,
    ),
    "seasonal epidemic": Family(
        "dS/dt = w*(1 - S - I) - b*(1 + e*cos(f*t + ph))*S*I; "
        "dI/dt = b*(1 + e*cos(f*t + ph))*S*I - g*I; "
        "S(0) = S0; I(0) = 0.01; cases = N*I",
        "cases",
        _even(200, 100),
        "w=.02/ b=1/ e=.2 f=.12/ ph=1 g=.5/ S0=.6 N=5e4",
        0.1,
    ),
    "target-mediated drug, stiff": Family(
        "dL/dt = -ke*L - kon*L*R + koff*P; dR/dt = kin - kout*R - kon*L*R + koff*P; "
        "dP/dt = kon*L*R - (koff + kp)*P; L(0) = 100; R(0) = kin/kout; P(0) = 0; lL = log(L); "
        "total = R + P",
        "lL total",
        np.geomspace(0.01, 150, 40),
        "ke=.05/ kon=5/ koff=.5/ kin=.5/ kout=.2/ kp=.04/",
        0.3,
        0.02,
    ),
    "immune response": Family(
        "dN/dt = -mN*N - dNE*N*P; dE/dt = dNE*N*P + rE*P*E - mE*E**2 - dEL*E; "
        "dL/dt = dEL*E - mLL*L**2 - mLE*E*L - dLM*L; dM/dt = dLM*L; "
        "dP/dt = rP*P**2 - mPE*E*P - mPL*L*P - mP*P; N(0) = 8090; E(0) = 0; L(0) = 0; "
        "M(0) = 0; P(0) = 1",
        "N E L M",
        np.linspace(2, 28, 20),
        "mN=.74/ dNE=.012/ rE=.5/ mE=3.9e-5/ dEL=.52/ mLL=8e-6/ mLE=1e-6/ dLM=.023/ rP=.126/ "
        "mPE=1e-6/ "
        "mPL=3.6e-5/ mP=.005/",
        0.02,
        0.03,
    ),
    "calcium waves": Family(
        "dZ/dt = v0 - Vm*Z**2/(K2**2 + Z**2) + V3*W**2/(KR**2 + W**2)*Z**4/(KA**4 + Z**4) + "
        "kf*W - k*Z; "
        "dW/dt = Vm*Z**2/(K2**2 + Z**2) - V3*W**2/(KR**2 + W**2)*Z**4/(KA**4 + Z**4) - kf*W; "
        "Z(0) = 0.2; W(0) = 1.5",
        "Z W",
        _even(4, 160),
        "v0=3.4/ Vm=65/ K2=1 V3=500/ KR=2 KA=.9 kf=1/ k=10/",
        0.03,
        0.05,
    ),
}
